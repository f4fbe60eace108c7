from lsne_edge.cli import main

main()
