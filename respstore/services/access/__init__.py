"""Users, their rules, and the gate that holds requests to them."""
