"""The offline stage: from recordings and labels to TFRecords."""
