from zkpy.cli import main

main(prog_name="zkpy")
