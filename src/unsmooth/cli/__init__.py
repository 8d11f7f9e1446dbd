"""One file per command: parse, call, print. Heavy imports wait inside the functions."""
