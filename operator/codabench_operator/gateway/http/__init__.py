"""The gateway's three HTTP APIs: for runners, for the bridge and for the plugin."""
