# The browser in which cmd/frockhost/internal/logview's tests open the page of "frockhost log --html".
command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core
