"""Process plumbing that the controller, the gateway and the bridge share."""
