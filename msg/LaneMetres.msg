# The ego lane at the ground frame's origin. Metres and radians, positive to the left (REP 103).

std_msgs/Header header  # the image's stamp, and the ground frame

bool valid  # false without calibration or an ego lane; the numbers are then NaN

float64 lateral_offset  # of the vehicle from the lane's centre
float64 heading  # of the vehicle from the lane's direction
float64 curvature  # of the lane, 1/m
float64 lane_width
float64 camera_pitch  # as corrected by the lines' vanishing point
