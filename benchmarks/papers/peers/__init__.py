"""Methods that the papers compare against and the product does not offer."""
