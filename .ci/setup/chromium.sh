# The browser in which cmd/frockhost/internal/logview's tests open the page of "frockhost log --html", and which
# the browser's recipe in docs/recipes.md drives.
command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core
