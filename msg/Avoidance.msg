# What nearness adds to the result with the same header. It is advice, and no safe area.

std_msgs/Header header  # the image's

bool valid  # false with a model that has no nearness; all else is then empty or NaN

# One for each of the result's obstacles, in its order.
uint32[] ids  # kept through a sequence
float64[] times_to_contact  # seconds at the present speed; NaN if unknown or not closing

float64 time_to_contact  # likewise, for whatever lies straight ahead

bool has_heading  # false if no way is open
Pixel heading  # the most open direction near the goal
