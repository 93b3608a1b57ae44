# A facing switch on the ego track.

string DIRECTION_LEFT=left
string DIRECTION_RIGHT=right
string DIRECTION_UNKNOWN=unknown

float64[4] box  # x0, y0, x1, y1, in pixels of the source image
string direction
float64 confidence  # in the direction, 0 to 1
