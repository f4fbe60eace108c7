from lsne_bench.cli import main

main()
