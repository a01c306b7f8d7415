from pagemill.cli.main import main

main()
