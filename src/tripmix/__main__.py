from tripmix.cli import main

main()
