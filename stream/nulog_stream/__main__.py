from nulog_stream.cli import main

main()
