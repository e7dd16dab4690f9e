# Build the Dockerfile, push the image to a registry that the queue allows, and put its name here.
image: registry.example.org/entries/deliveries:1
