"""The desktop side: model export, data sets, baselines, experiments and reports."""
