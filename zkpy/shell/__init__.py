"""The shell, with the commands and output of zkCli.sh."""
