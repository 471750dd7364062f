from diffcrew.cli.main import main

main()
