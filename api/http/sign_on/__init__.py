"""Single sign-on: bearer tokens that an OpenID Connect provider has signed."""
