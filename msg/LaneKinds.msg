# What each line of the result with the same header is.

std_msgs/Header header  # the image's

string KIND_MARKING=marking
string KIND_EDGE=edge  # the side of a road without paint

string[] kinds  # one for each of the result's lanes, in their order; empty where the model cannot tell
