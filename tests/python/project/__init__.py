"""What ships around the library, and what earlier releases promised."""
