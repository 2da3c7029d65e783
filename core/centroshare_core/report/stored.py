"""What the collector and the renderer must agree on."""

FORMAT_VERSION = 1
# Places on the map are whole numbers on this grid, with the origin at the top left.
MAP_WIDTH, MAP_HEIGHT = 300, 210
