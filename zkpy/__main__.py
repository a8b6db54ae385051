from zkpy.cli.main import main

main(prog_name="zkpy")
