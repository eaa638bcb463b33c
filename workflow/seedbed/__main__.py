from seedbed.cli import app

app(prog_name="seedbed")
