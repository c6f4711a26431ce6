from avaz.cli.main import main

main()
