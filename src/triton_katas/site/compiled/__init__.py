"""What the compiler makes of each solution, for GPUs that need not be there."""
