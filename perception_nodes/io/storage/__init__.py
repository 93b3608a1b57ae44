"""The three file formats of bags, each read from front to back.

`rosbags` needs a file's index, which comes last and grows with the recording. Reading in order takes constant
memory, and gets everything out of a file that was cut off. Each module has two functions:

- `survey(path)` counts each channel's messages from the index, and raises if there is none;
- `messages(path, topic)` yields those of one topic, or of all, and raises where the file ends too soon.
"""
