/* On a phone, the theme leaves the list of sections open over the section that you chose. */
document.addEventListener("click", (event) => {
  event.target.closest('a[href^="#"]')?.closest("dialog")?.close();
});
