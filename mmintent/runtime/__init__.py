"""The machine that the code runs on: its workspace, terminal, devices and cluster."""
