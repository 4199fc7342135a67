"""An instance's scripts and function libraries, and the rules that they run under."""
