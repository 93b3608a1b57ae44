# Why the safe area of the result with the same header ends where it does, or is empty.

std_msgs/Header header  # the image's

string cause  # a short word, such as range, obstacle, switch, unseen or no_way
bool has_point  # false where no place in the picture is to blame
Pixel point

bool valid  # false without metres; the numbers below are then NaN
float64 distance  # metres for which the way is clear; 0 if nothing is safe
geometry_msgs/PointStamped place  # the point on the ground, in the ground frame; NaN where it has none within range
