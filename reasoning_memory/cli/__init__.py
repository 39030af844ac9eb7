"""The command line. Heavy imports wait inside the commands, so that `serve` starts fast."""
