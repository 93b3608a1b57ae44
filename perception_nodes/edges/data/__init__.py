"""Where labelled edges come from: data sets, LabelMe, synthetic scenes and augmentation."""
