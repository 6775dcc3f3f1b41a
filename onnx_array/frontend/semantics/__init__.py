"""What the operations of Python mean while a function is traced."""
