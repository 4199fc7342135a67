"""What tests control: injected faults, the clock and resets."""
