"""What any of our processes needs: its own logs, metrics, probes and the terminal."""
