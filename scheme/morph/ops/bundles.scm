;;; Public procedures: named results in one allocation.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops bundles)
  #:use-module (morph core errors)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (srfi srfi-1)
  #:autoload (morph ops bundles record)
             (new-bundle is-bundle? bundle-members lay-out)
  #:export (make-bundle
            bundle?
            bundle-ref
            bundle-names))

(define (name-text name)
  (cond ((string? name) name)
        ((symbol? name) (symbol->string name))
        (else (raise-morph-error 'value "a name is a symbol or a string, not ~a"
                                 (brief name)))))

(define (own-name name)
  (if (string? name) (string-copy name) name))

(define (->members alist)
  (define seen (make-hash-table))
  (unless (and (list? alist) (every pair? alist))
    (raise-morph-error 'value "expected an alist of names and arrays, got ~a"
                       (brief alist)))
  (map-in-order
   (lambda (entry)
     (let ((name (car entry)))
       (when (hash-ref seen (name-text name))
         (raise-morph-error 'value "two arrays are called ~a" (brief name)))
       (hash-set! seen (name-text name) #t)
       (cons (own-name name) (->morphism (cdr entry)))))
   alist))

(define-operation (make-bundle alist)
  "Compute the arrays of @var{alist}, whose keys are symbols or strings, with
one plan and into one allocation, and return them as a bundle."
  (let ((members (->members alist)))
    (if (any (lambda (member) (traced? (cdr member))) members)
        (new-bundle members #f #f)
        (lay-out members))))

(define (bundle? object)
  "Return true if @var{object} is a bundle."
  (is-bundle? object))

(define (members-of object)
  (unless (is-bundle? object)
    (raise-morph-error 'value "expected a bundle, got ~a" (brief object)))
  (bundle-members object))

(define (fresh-view x)
  "Return a view of the member X, which its caller may donate."
  (if (and (concrete? x) (not (traced? x)))
      (with-placement x (placement-of x))
      x))

(define-operation (bundle-ref bundle name)
  "Return the array that @var{bundle} has under @var{name}, a symbol or a
string.  It is a view of the bundle's memory."
  (let* ((members (members-of bundle))
         (text (name-text name)))
    (fresh-view
     (cdr (or (assq name members)
              (find (lambda (member) (string=? (name-text (car member)) text))
                    members)
              (raise-morph-error 'value "the bundle has no ~a, only ~a"
                                 (brief name) (brief (map car members))))))))

(define-operation (bundle-names bundle)
  "Return the list of the names in @var{bundle}, in the order given."
  (map (lambda (member) (own-name (car member))) (members-of bundle)))
