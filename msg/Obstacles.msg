# The obstacles and open sky in one frame.

std_msgs/Header header  # the image's

string STATUS_OK=ok
string STATUS_NOTHING_FOUND=nothing_found
string STATUS_BLIND=blind
string STATUS_BAD_FRAME=bad_frame
string STATUS_STALE=stale

uint32 width
uint32 height
string status
string reason  # why the status is not ok, for people

# Directions of open sky, which say nothing of distance; with depth, directions that are clear for free_range.
# One simple polygon; empty when nothing is known to be safe.
Pixel[] safe_area

Obstacle[] obstacles  # the largest first; with depth, those within free_range come before the rest
