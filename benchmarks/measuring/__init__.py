"""How workloads are compared, timed and reported. Nothing here knows an operator."""
