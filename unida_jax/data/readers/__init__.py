"""From folders, lists, arrays and tensorflow-datasets to checked items."""
