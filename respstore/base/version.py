"""What this server is."""

VERSION = "0.3.0"
# The release that it answers as, unless `answer-as` names another.
DEFAULT_RELEASE = "8.10"
