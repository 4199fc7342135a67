"""Features that join the core through its hooks, in a folder for each subject."""
