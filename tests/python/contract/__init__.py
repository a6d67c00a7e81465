"""What holds for every operator, whatever its family."""
