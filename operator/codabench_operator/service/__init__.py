"""What the controller, the gateway and the bridge have in common as processes."""
