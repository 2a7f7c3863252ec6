from erisk_bot.cli import main

main()
