Pixel[] outline  # a closed polygon
