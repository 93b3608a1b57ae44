"""Where labelled roads come from: data sets, LabelMe, synthetic scenes and augmentation."""
