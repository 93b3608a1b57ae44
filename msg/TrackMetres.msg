# The ego track in metres. Distances run along the track, from the ground frame's origin.

std_msgs/Header header  # the image's stamp, and the ground frame

bool valid  # false without calibration or a track; the lists are then empty, and the distances 0

geometry_msgs/Point[] left_rail  # from near to far
geometry_msgs/Point[] right_rail
float64 visible_distance
float64 safe_distance  # to the safe area's end; 0 without one
float64[] switch_distances  # to the toe of each of the result's switches; inf beyond max_range
