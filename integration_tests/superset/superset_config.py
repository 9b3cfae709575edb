"""For a Superset that lives for one test, on loopback."""

SECRET_KEY = "only for this test, which keeps nothing"
WTF_CSRF_ENABLED = False
RATELIMIT_ENABLED = False
# Its telemetry is an image from another host, built into its pages. Under this policy the browser does not ask for it.
TALISMAN_CONFIG = {
    "content_security_policy": {"default-src": ["'self'", "'unsafe-inline'", "'unsafe-eval'", "data:", "blob:"]},
    "force_https": False,
    "session_cookie_secure": False,
}
