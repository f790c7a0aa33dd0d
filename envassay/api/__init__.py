"""What programs call: environments, their Gymnasium form, and the gates."""
