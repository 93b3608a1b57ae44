# What a depth image adds to the result with the same header. Metres along the optical axis.

std_msgs/Header header  # the image's

bool valid  # false without a depth image for this frame; the numbers are then NaN

float64 free_range  # the safe area is clear this far
float64[] distances  # to the nearest reading on each of the result's obstacles; NaN if there is none
