"""`lsne-edge serve`: camera → watcher → events, with HTTP, a teaching page and MQTT around them."""
