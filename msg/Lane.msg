Pixel[] points  # from near to far
int8 position  # -1 and +1 are the ego lane's left and right line, -2 and +2 the next
float64 confidence  # 0 to 1; 0 for a line that is only remembered
uint32 id  # stays with the line through a sequence
