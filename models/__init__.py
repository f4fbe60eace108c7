"""Backbone cards, weight-free graphs and world priors, installed as `lsne_models`."""
