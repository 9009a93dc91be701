from dpsolve.cli import main

main()
