from hostfit.cli.main import main

main()
