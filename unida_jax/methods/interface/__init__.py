"""What a method or add-on declares, and how they are joined."""
